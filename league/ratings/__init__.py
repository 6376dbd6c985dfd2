"""From results to ratings, and to all else that can honestly be said about them."""
