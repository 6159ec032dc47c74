"""Requests to Hugging Face, with the user's own token: their errors as messages, retries, and a job's price."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError

from eeg2video_core.errors import InputError, explain
from eeg2video_core.jobs.record import Cloud

RETRY_SECONDS = (1.0, 2.0, 4.0, 8.0, 16.0, 30.0)  # the pauses between attempts
_MINUTES = {"second": 1 / 60, "minute": 1, "hour": 60}


def client(token: str | None) -> HfApi:
    """Given no token, the client would use whichever this machine holds, and bill its owner."""
    if not token or not token.strip():
        raise InputError(
            "A Hugging Face Job needs your own access token, with the right to run jobs and write repositories."
        )
    return HfApi(token=token.strip())


def status_code(error: Exception) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def may_pass(error: Exception) -> bool:
    """Whether asking again may help: after anything but a refusal, or a fault on this computer such as a full disk."""
    if code := status_code(error):
        return code >= 500 or code in (408, 429)
    return isinstance(error, ConnectionError | TimeoutError) or explain(error) is None


def message_for(error: Exception) -> str:
    if isinstance(error, HfHubHTTPError):
        answer = f"{error.response.status_code}: {error.server_message or error.response.reason_phrase}"
        if may_pass(error):
            return f"Hugging Face is not available ({answer}). Try again later."
        return f"Hugging Face refused ({answer}). Check your token and credit."
    unreachable = f"Hugging Face could not be reached ({type(error).__name__}). Check the connection, then try again."
    return explain(error) or unreachable


@contextmanager
def asking() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(message_for(error)) from None


def retrying[Answer](request: Callable[[], Answer]) -> Answer:
    for pause in RETRY_SECONDS:
        try:
            return request()
        except Exception as error:
            if not may_pass(error):
                raise
            time.sleep(pause)
    return request()


@dataclass(frozen=True)
class Quote:
    account: str
    hardware: str
    ceiling_usd: float


def quote(cloud: Cloud, token: str | None) -> Quote:
    """The most that the job can cost: its hardware's price for the whole time limit."""
    api = client(token)
    with asking():
        account, offers = api.whoami()["name"], {each.name: each for each in api.list_jobs_hardware()}
    if (offer := offers.get(cloud.hardware)) is None:
        raise InputError(f"There is no hardware {cloud.hardware}. Choose from: {', '.join(offers)}.")
    return Quote(
        account, offer.pretty_name, math.ceil(cloud.minutes / _MINUTES[offer.unit_label]) * offer.unit_cost_usd
    )
