"""Finding lobbies among tickets whose mutual acceptance is known."""
