"""How gains are fitted."""
