"""A library whose functions back ends can supply. The plug-in in plugins/pixels does so for its own array type."""

import numpy as np
from scipy import ndimage

import tracefuse


def like_the_image(image, *options, **named_options):
    return image


@tracefuse.dispatchable("image", name="filters:gaussian_filter", type_rule=like_the_image)
def gaussian_filter(image, sigma, mode="reflect"):
    return ndimage.gaussian_filter(image, sigma, mode=mode)


@tracefuse.dispatchable("image", name="filters:median_filter", type_rule=like_the_image)
def median_filter(image, size, mode="reflect"):
    return ndimage.median_filter(image, size, mode=mode)


@tracefuse.jit
def sharpen(image, amount):
    clean = median_filter(np.clip(image, 0, 1), 3)
    return clean + amount * (clean - gaussian_filter(clean, 2.0))


if __name__ == "__main__":
    sharpen(np.random.default_rng(0).random((256, 256)), 1.5)
    print(sharpen.explain())
