"""One file per family of models. Each registers its own by decorator, and is found by itself."""
