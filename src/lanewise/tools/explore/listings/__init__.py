"""The rows of each layer, with their explanations and their links to the other layers."""
