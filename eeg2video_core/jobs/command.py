"""The `eeg2video train` command for a recipe, as a list of words. It is never given to a shell."""

from collections.abc import Sequence

from eeg2video_core.config import Config, Reading, Recipe


def _options(config: Config) -> list[str]:
    words = []
    for name, value in config.model_dump(exclude_defaults=True).items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{flag[2:]}")
        elif name == "events":
            words += [f"--event={kind}" for kind in value]
        elif name in ("window", "size"):
            words += [flag, *map(str, value)]
        else:
            text = ",".join(value) if isinstance(value, tuple) else str(value)
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return words


def train_command(
    sources: Sequence[str], out: str, recipe: Recipe, reading: Reading, people: Sequence[str] = ()
) -> list[str]:
    paths = [f"./{source}" if source.startswith("-") else source for source in (*sources, out)]
    persons = [f"--person={name}" for name in people]
    return ["eeg2video", "train", *paths[:-1], "--out", paths[-1], *_options(recipe), *_options(reading), *persons]
