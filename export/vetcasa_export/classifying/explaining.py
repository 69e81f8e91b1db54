"""Grad-CAM (Selvaraju et al. 2017): which parts of a crop a verdict rests on."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from vetcasa.inference import Bundle, Images
from vetcasa.morphology.classifier import CropClassifier, Crops, network_input
from vetcasa.profiles import Species
from vetcasa_export.architectures.crops import Classifier
from vetcasa_export.bundling import read_network

LEAST_MAP_PX = 12
"""The last layers see much of a head in one cell, so the map is from the last that is this fine."""
TILE_PX, CAPTION_PX, TILES_PER_ROW = 128, 22, 5


def grad_cam(network: Classifier, images: Images) -> NDArray[np.float32]:
    """For each image, a map from 0 to 1 of what speaks for the class that it was given."""
    assert isinstance(network.features, nn.Sequential)
    chosen = x = network.standardise(torch.tensor(images).float()).requires_grad_()
    seen_px = x.shape[2:]
    for layer in network.features:
        x = layer(x)
        chosen = x if x.shape[-1] >= LEAST_MAP_PX else chosen
    (gradient,) = torch.autograd.grad(network.decide(x).log_softmax(1).amax(1).sum(), chosen)
    # Weighted place by place: short of the last layer, a channel's mean gradient is mostly noise.
    maps = (gradient.relu() * chosen).sum(1, keepdim=True).detach()
    maps = functional.interpolate(maps, seen_px, mode="bilinear")[:, 0]
    maps = functional.pad(maps, ((images.shape[3] - seen_px[1]) // 2,) * 2)
    return (maps / maps.amax((1, 2), keepdim=True).clamp(min=1e-30)).numpy()


def explanation(bundle: Bundle, crops: Crops, species: Species) -> NDArray[np.uint8]:
    """A sheet with each crop as the network sees it, its map beside it, and its verdict."""
    classifier, network = CropClassifier(bundle), read_network(bundle)
    assert isinstance(network, Classifier)
    images = network_input(crops, species, classifier.scope, bundle.manifest.input)
    tiles = []
    for image, odds in zip(images, classifier.probabilities(crops, species), strict=True):
        seen = np.broadcast_to(image, (3, *image.shape[1:])).transpose(1, 2, 0)
        seen = cv2.resize(np.ascontiguousarray(seen), (TILE_PX, TILE_PX))
        heat = cv2.resize(grad_cam(network, image[None])[0], (TILE_PX, TILE_PX))
        colours = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)
        grey = seen.mean(axis=2, keepdims=True)
        pair = np.hstack([seen, (0.45 * grey + 0.55 * colours).astype(np.uint8)])
        tile = np.pad(pair, ((4, CAPTION_PX), (4, 4), (0, 0)), constant_values=255)
        caption = f"{classifier.classes[odds.argmax()]} {odds.max():.2f}"
        cv2.putText(tile, caption, (6, TILE_PX + 20), 0, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
        tiles.append(tile)
    across = min(len(tiles), TILES_PER_ROW)
    tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % across)
    return np.vstack([np.hstack(tiles[at : at + across]) for at in range(0, len(tiles), across)])
