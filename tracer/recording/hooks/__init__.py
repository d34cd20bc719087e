"""What instrumented code calls. Hooks that wrap an expression give its value back."""
