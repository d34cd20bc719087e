"""Records `tracer.js`."""
