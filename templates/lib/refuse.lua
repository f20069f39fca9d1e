--- Turning a request down. The library gives each kind its own status; any other error means a broken template.
local M = {}

--- The request makes no sense.
---@param format string
---@param ... any
---@return any never
function M.invalid(format, ...)
    error({ "invalid", format:format(...) })
end

--- The request makes sense, but no kernel serves it.
---@param format string
---@param ... any
---@return any never
function M.unsupported(format, ...)
    error({ "unsupported", format:format(...) })
end

return M
