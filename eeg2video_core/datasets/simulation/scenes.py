"""The clips of the simulated study: one large object that moves slowly or fast over a landscape."""

import colorsys
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from eeg2video_core.datasets.protocol import CONCEPTS
from eeg2video_core.io.storage import ASSETS

SIZE = 128
FRAME_TIMES = np.arange(6) / 6  # as shares of the clip's length
SKY_HUES = {"red": 0.99, "orange": 0.07, "yellow": 0.14, "green": 0.38, "blue": 0.57, "purple": 0.73, "pink": 0.89}
_NOUNS = {
    "elephant": "an elephant", "boxing": "a boxing glove", "dancing": "a dancing woman", "running": "a running person",
    "skiing": "a skiing person", "buildings": "city buildings", "water": "a water wave", "fireworks": "fireworks",
    "airplane": "an airplane",
}  # fmt: skip


@cache
def _sprite(concept: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The object's premultiplied colour and its transparency, both (w, w, 3)."""
    picture = Image.open(ASSETS / "pictures" / f"{CONCEPTS[concept]}.webp").convert("RGBA")
    rgba = np.asarray(picture.resize((width, width), Image.Resampling.LANCZOS), dtype=np.float32)
    alpha = rgba[..., 3:].repeat(3, axis=-1) / 255
    return rgba[..., :3] * alpha, 1 - alpha


def _colour(hue: float, saturation: float, value: float) -> np.ndarray:
    return 255 * np.array(colorsys.hsv_to_rgb(hue % 1, saturation, value), dtype=np.float32)[:, None, None]


@dataclass(frozen=True)
class Scene:
    """Everything that decides one clip. Lengths are pixels of a 128 px frame, as (x, y)."""

    concept: int
    fast: bool
    sky: str
    width: int
    centre: tuple[float, float]
    travel: tuple[float, float]  # from the first of the six frames to the last
    landscape_seed: int

    @classmethod
    def draw(cls, concept: int, rng: np.random.Generator) -> "Scene":
        fast = bool(rng.random() < 0.5)
        distance = rng.uniform(32, 44) if fast else rng.uniform(3, 7)
        angle = rng.uniform(0, 2 * np.pi)
        return cls(
            concept=concept,
            fast=fast,
            sky=str(rng.choice(list(SKY_HUES))),
            width=int(rng.choice([84, 88, 92])),
            centre=(SIZE / 2 + rng.uniform(-10, 10), SIZE / 2 + rng.uniform(-8, 8)),
            travel=(distance * np.cos(angle), 0.8 * distance * np.sin(angle)),
            landscape_seed=int(rng.integers(2**62)),
        )

    @property
    def caption(self) -> str:
        name = CONCEPTS[self.concept]
        return f"{_NOUNS.get(name, f'a {name}')} under {'an' if self.sky == 'orange' else 'a'} {self.sky} sky"

    def landscape(self, scale: int = 1) -> np.ndarray:
        """A sky that pales towards the horizon, a sun, and two rows of hills: (128, 128, 3), 0 to 255."""
        rng = np.random.default_rng(self.landscape_seed)
        places = ((np.arange(SIZE * scale, dtype=np.float32) + 0.5) / scale - 0.5) / SIZE
        y, x = places[:, None], places[None, :]
        hue, value = SKY_HUES[self.sky] + rng.uniform(-0.025, 0.025), rng.uniform(0.5, 1)
        zenith, horizon = _colour(hue, rng.uniform(0.5, 0.8), value), _colour(hue, 0.25, 0.35 + 0.65 * value)
        # Until the end the colours are the first axis, since NumPy is slow along a short last one.
        picture = (zenith + (horizon - zenith) * np.minimum(y / 0.8, 1)).repeat(x.size, axis=2)

        def paint(colour: np.ndarray, depth: np.ndarray) -> None:
            cover = np.clip(depth * SIZE * scale / 1.5 + 0.5, 0, 1).astype(np.float32)
            covered_rows = np.flatnonzero(cover.any(axis=1))
            rows = slice(covered_rows[0], covered_rows[-1] + 1)
            picture[:, rows] += (colour - picture[:, rows]) * cover[rows]

        sun = rng.uniform(0.06, 0.1) - np.hypot(x - rng.uniform(0.05, 0.95), y - rng.uniform(0.08, 0.3))
        paint(_colour(0.13, 0.2, 1), sun)
        ground = _colour(rng.uniform(0.03, 0.62), rng.uniform(0.35, 0.75), rng.uniform(0.25, 0.8))
        level = rng.uniform(0.55, 0.72)
        for colour, height in ((0.7 * ground + 0.3 * horizon, level), (0.8 * ground, level + 0.17)):
            ridge = height + rng.uniform(0.03, 0.09) * np.sin(rng.uniform(4, 10) * x + rng.uniform(0, 2 * np.pi))
            paint(colour, y - ridge)
        return np.dstack(tuple(picture))

    def frames(self, times: np.ndarray = FRAME_TIMES, scale: int = 1) -> np.ndarray:
        """(len(times), 128, 128, 3) uint8, at `times` between 0 and 1. `scale` draws the same scene larger."""
        size, width = SIZE * scale, self.width * scale
        colour, clear = _sprite(self.concept, width)
        progress = np.asarray(times)[:, None] / FRAME_TIMES[-1] - 0.5
        corners = scale * np.rint(np.array(self.centre) + progress * self.travel - self.width / 2).astype(int)
        frames = np.repeat(np.rint(self.landscape(scale)).astype(np.uint8)[None], len(corners), axis=0)
        for frame, (left, top) in zip(frames, corners, strict=True):
            covered = frame[max(top, 0) : top + width, max(left, 0) : left + width]
            visible = np.s_[max(-top, 0) : size - top, max(-left, 0) : size - left]
            covered[:] = covered * clear[visible] + colour[visible] + 0.5
        return frames


def practice_scenes(count: int) -> list[Scene]:
    """Scenes for training a backbone. Their random stream is apart from the simulated study's, so none is a test."""
    rng = np.random.default_rng([0xBAC, 0])
    return [Scene.draw(index % len(CONCEPTS), rng) for index in range(count)]
