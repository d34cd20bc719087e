"""The bundled programs. Each is a script: the first line of its docstring describes it."""
