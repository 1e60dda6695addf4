"""Each command's options and help. Nothing here loads NumPy, so that help is instant."""
