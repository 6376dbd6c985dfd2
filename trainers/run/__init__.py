"""`sparring train`: an algorithm with a folder, checkpoints and MLflow."""
