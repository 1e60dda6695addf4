"""Tables, images and model files."""
