"""Read chosen frames from videos and pictures, and write clips."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from PIL import Image, ImageOps

from eeg2video_core.errors import InputError, reading
from eeg2video_core.io.files import checked_file

PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
VIDEOS = (".mp4", ".gif", ".mov", ".avi", ".mkv", ".webm", ".m4v")
SAFE_FPS = 3.0  # clips are never written or played faster, since flicker at speed can trigger seizures
MANY_FRAMES = 300
Size = tuple[int, int]  # (width, height)

# Playlists, which can name other files and hosts, are not among the formats that may be opened.
_OPEN = {"format_whitelist": "mov,gif,avi,matroska", "protocol_whitelist": "file"}


def fit(picture: Image.Image, size: Size) -> np.ndarray:
    """Crop the middle to the frame's shape, and resize."""
    return np.asarray(picture if picture.size == size else ImageOps.fit(picture, size, Image.Resampling.LANCZOS))


def resized(frames: np.ndarray, size: Size) -> np.ndarray:
    return frames if frames.shape[2:0:-1] == size else np.stack([fit(Image.fromarray(frame), size) for frame in frames])


def _in_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow would clip deeper greys to white."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    values = np.asarray(picture, dtype=np.float64)
    white = 65535 if picture.mode.startswith("I;16") else next((top for top in (1, 255) if values.max() <= top), 65535)
    return Image.fromarray(np.round(255 * np.nan_to_num(values / white).clip(0, 1)).astype(np.uint8))


def read_picture(path: Path, size: Size) -> np.ndarray:
    """Transparent parts become mid-grey, the usual background of an experiment."""
    with reading(path.name, "a picture"):
        try:
            with Image.open(checked_file(path)) as opened:
                upright = ImageOps.exif_transpose(opened)
        except Image.DecompressionBombError:
            raise InputError(f"{path.name} has too many pixels. Save a smaller copy.") from None
    picture = _in_eight_bits(upright).convert("RGBA")
    return fit(Image.alpha_composite(Image.new("RGBA", picture.size, "gray"), picture).convert("RGB"), size)


def _open_container(path: Path) -> av.container.InputContainer:
    try:
        return av.open(str(checked_file(path)), options=_OPEN)
    except av.FFmpegError as error:
        if path.suffix.lower() in VIDEOS and not isinstance(error, av.error.ArgumentError):
            raise
        raise InputError(f"{path.name} is in a format that is not read. Convert it to MP4 or PNG.") from error


@dataclass(frozen=True)
class Video:
    """A video's table of contents, which is read without decoding the frames."""

    path: Path
    stamps: np.ndarray  # each frame's time stamp, in order of display
    times: np.ndarray  # the same in seconds from the first, then the time when the last frame ends
    codec: str | None

    @classmethod
    def open(cls, path: Path) -> "Video":
        with reading(path.name, "a video"), _open_container(path) as container:
            if not container.streams.video:
                raise InputError(f"{path.name} holds no video, only sound or other data.")
            if (stream := container.streams.video[0]).cctx is None:
                raise InputError(f"{path.name} has a codec that cannot be decoded. Convert it to H.264.")
            shown = (packet for packet in container.demux(stream) if packet.size and not packet.is_discard)
            if not (packets := [(_stamp(packet), packet.duration or 0) for packet in shown]):
                raise InputError(f"{path.name} is damaged: it holds no frame.")
            codec, time_base = stream.cctx.name, float(stream.time_base or 0)
        stamps, durations = np.array(sorted(packets)).T
        end = stamps[-1] + (durations[-1] or np.diff(stamps, prepend=stamps[0] - 1)[-1])
        times = (np.append(stamps, end) - stamps[0]) * time_base
        return cls(path, stamps, times, codec)

    @cached_property
    def size(self) -> Size:
        """As it is shown."""
        with reading(self.path.name, "a video"), _open_container(self.path) as container:
            if (first := next(container.decode(video=0), None)) is None:
                raise InputError(f"{self.path.name} is damaged: none of its frames could be decoded.")
        return (first.height, first.width) if _turns(first) % 2 else (first.width, first.height)

    def __len__(self) -> int:
        return len(self.stamps)

    def on_screen(self, seconds: np.ndarray) -> np.ndarray:
        """The index of the frame shown at each time; `len(self)` after the end. Containers round to a millisecond."""
        return np.searchsorted(self.times, seconds + 1e-3, side="right") - 1

    def read(self, indices: Sequence[int] | np.ndarray, size: Size, crop: bool = True) -> np.ndarray:
        """(len(indices), height, width, 3). Frames that no wanted frame builds on are not decoded.

        Another shape is cropped to its middle, or without `crop`, stretched.
        """
        stamps = self.stamps[indices].tolist()
        distinct = np.unique(stamps)
        # Frames that build on each other keep one decoder's threads waiting, so each core gets a stretch of its own.
        count = min(os.cpu_count() or 1, 8) if self.codec == "h264" and len(distinct) >= MANY_FRAMES else 1
        with ThreadPoolExecutor(count) as pool:
            parts = pool.map(
                lambda part: self._decode(set(part.tolist()), size, crop, count), np.array_split(distinct, count)
            )
            found = {stamp: frame for part in parts for stamp, frame in part.items()}
        if len(found) < len(distinct):
            raise InputError(f"{self.path.name} is damaged: {len(distinct) - len(found)} frames could not be decoded.")
        return np.stack([found[stamp] for stamp in stamps])

    def _decode(self, wanted: set[int], size: Size, crop: bool, decoders: int) -> dict[int, np.ndarray]:
        found: dict[int, np.ndarray] = {}
        with reading(self.path.name, "a video"), av.open(str(self.path), options=_OPEN) as container:
            stream = container.streams.video[0]
            stream.cctx.thread_type, stream.cctx.thread_count = "AUTO", 0 if decoders == 1 else 1
            scaler = VideoReformatter()

            def decode(packet: av.Packet | None) -> None:
                for frame in stream.decode(packet):
                    if frame.pts is not None and frame.pts in wanted:
                        found[frame.pts] = _upright(frame, size, crop, scaler)

            waiting: list[av.Packet] = []  # since the last wanted frame; dropped if a key frame comes first
            for packet in container.demux(stream):
                if not packet.size or len(found) == len(wanted):
                    break
                packet.pts = _stamp(packet)
                if packet.is_keyframe and self.codec == "h264" and self._nothing_leads(packet.pts, wanted, found):
                    waiting.clear()
                waiting.append(packet)
                if packet.pts in wanted:
                    for each in waiting:
                        stream.cctx.skip_frame = "DEFAULT" if each is packet else "NONREF"
                        decode(each)
                    waiting.clear()
            decode(None)
        return found

    def _nothing_leads(self, key: int, wanted: set[int], found: dict[int, np.ndarray]) -> bool:
        """Frames shown just before a key frame may be stored after it, and still build on earlier ones."""
        index = int(np.searchsorted(self.stamps, key))
        return not any(
            stamp in wanted and stamp not in found for stamp in self.stamps[max(0, index - 16) : index].tolist()
        )


def _turns(frame: av.VideoFrame) -> int:
    """Quarter turns anticlockwise, from the rotation tag that phones write."""
    return round(frame.rotation / 90) % 4


def _upright(frame: av.VideoFrame, size: Size, crop: bool, scaler: VideoReformatter) -> np.ndarray:
    turns = _turns(frame)
    width, height = size[::-1] if turns % 2 else size
    scale = max(width / frame.width, height / frame.height) * crop
    width, height = max(round(frame.width * scale), width), max(round(frame.height * scale), height)
    scaled = scaler.reformat(frame, width, height, "rgb24", interpolation="AREA", threads=1)
    return resized(np.rot90(scaled.to_ndarray(), turns)[None], size)[0]


def _stamp(packet: av.Packet) -> int:
    return packet.pts if packet.pts is not None else packet.dts or 0


def read_clip(path: Path, count: int, size: Size) -> np.ndarray:
    """`count` frames spread evenly over a video, or a picture repeated."""
    if path.suffix.lower() in PICTURES:
        return np.stack([read_picture(path, size)] * count)
    video = Video.open(path)
    return video.read(np.arange(count) * len(video) // count, size)


def write_mp4(
    path: Path, frames: Iterable[np.ndarray], fps: float | Fraction, preset: str = "medium", quality: int = 14
) -> None:
    """H.264, which browsers play. A lower `quality` is finer."""
    with av.open(str(path), "w", format="mp4", options={"movflags": "faststart"}) as container:
        stream = container.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), {"crf": str(quality), "preset": preset}
        )
        for index, frame in enumerate(frames):
            if index == 0:
                stream.cctx.height, stream.cctx.width = frame.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


def strip(frames: np.ndarray, gap: int = 4) -> np.ndarray:
    """Frames side by side, on white."""
    return np.concatenate(
        np.pad(frames, [(0, 0), (gap // 2,) * 2, (gap // 2,) * 2, (0, 0)], constant_values=255), axis=1
    )


def write_strips(path: Path, clips: Sequence[np.ndarray]) -> None:
    Image.fromarray(np.concatenate([strip(frames) for frames in clips])).save(path)


def write_gif(path: Path, frames: np.ndarray, fps: float) -> None:
    first, *others = (Image.fromarray(frame) for frame in frames)
    first.save(path, "GIF", save_all=True, append_images=others, duration=round(1000 / fps), loop=0)
