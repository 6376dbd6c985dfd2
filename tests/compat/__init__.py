"""Checks that every release's programs and files still work. docs/compatibility.md explains them.

Nothing here imports an internal name, so this code runs unchanged on a release and on the checkout.
"""
