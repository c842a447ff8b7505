"""From an image to a bag of visual words: the recipe, the kernels, the dictionary, the encoder."""
