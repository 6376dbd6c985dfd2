"""`sparring play`: the games in a browser. The rules and the players run here, on the server."""
