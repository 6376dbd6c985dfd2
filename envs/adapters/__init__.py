"""One set of adapters that gives every game the standard interfaces."""
