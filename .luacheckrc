std = "lua54"
max_line_length = 120

-- codegen/lua_host.c withholds these from the templates.
files["templates"] = {
    not_globals = { "coroutine", "debug", "dofile", "io", "loadfile", "os", "package", "print", "utf8" },
}
