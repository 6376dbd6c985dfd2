"""Starting or joining Ray, running tasks on it, and its Jobs API."""
