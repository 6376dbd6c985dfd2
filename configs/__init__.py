"""The shipped training configs, one commented YAML file each."""
