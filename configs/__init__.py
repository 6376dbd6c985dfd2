"""The shipped training recipes, one commented YAML file each."""
