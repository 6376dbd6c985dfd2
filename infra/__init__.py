"""Starting Ray, spreading work over it, and MLflow."""
