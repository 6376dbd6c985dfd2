"""Wrappers that give a user's environment or compiled game the interface of our games."""
