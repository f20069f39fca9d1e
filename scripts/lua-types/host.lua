---@meta host
--- The module that codegen/lua_host.c gives the templates, declared for the language server.

---@class Host
---@field read fun(path: string): string the text of a file below templates/
---@field paths fun(): string[] of all those files, in order

---@type Host
local host = {}
return host
