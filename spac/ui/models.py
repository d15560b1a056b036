"""The keypoint models and the detector that the operator offers. Each loads once."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import spac.models
from spac.core.errors import SpacError
from spac.inference.detector import DETECTOR, Detector
from spac.inference.predictor import BoxFinder
from spac.models import KeypointModel
from spac.ui.hosting import on_zero_gpu

log = logging.getLogger(__name__)


class Models:
    """Visitors know a model only by its name."""

    def __init__(self, offered: Sequence[str | Path], detector: str | Path, device: str | None = None) -> None:
        self._sources: dict[str, str] = {}
        for name, source in map(_named, offered):
            if self._sources.setdefault(name, source) != source:
                raise SpacError(f"Two models are called {name}. Name each one, as in --model NAME={source}.")
        self._sources.setdefault("starter", "starter")
        self._detector = detector
        self.device = "cpu" if on_zero_gpu() else device  # its GPU is lent only for painting
        self._loaded: dict[str, Any] = {}
        self._lock = threading.Lock()

    @property
    def names(self) -> list[str]:
        return list(self._sources)

    def offer(self, name: str, folder: Path) -> None:
        """Put a newly trained model before the others."""
        self._sources = {name: str(folder)} | self._sources

    def load(self) -> None:
        """Load what the operator named, so that a mistake stops the start, and the detector for the first visitor."""
        for name, source in self._sources.items():
            if source != "starter":
                self._loaded[f"The model {name}"] = spac.models.load_model(source, self.device)
        if self._detector != DETECTOR:
            self._loaded["The detector"] = Detector(self._detector, device=self.device)
        with suppress(SpacError):  # it is logged, and tried again for each visitor
            self.detector()

    def keypoint_model(self, name: str) -> KeypointModel:
        if name not in self.names:
            raise SpacError(f"Choose a model: {', '.join(self.names)}.")
        return self._once(f"The model {name}", lambda: spac.models.load_model(self._sources[name], self.device))

    def model_for_renders(self, name: str) -> KeypointModel:
        """A distilled model knows only its own footage, so its teacher stands in."""
        model = self.keypoint_model(name)
        return getattr(model, "teacher", None) or model

    def detector(self) -> BoxFinder:
        return self._once("The detector", lambda: Detector(self._detector, device=self.device))

    def _once(self, title: str, load: Callable[[], Any]) -> Any:
        if title not in self._loaded:
            with self._lock:
                try:
                    self._loaded[title] = self._loaded.get(title) or load()
                except SpacError as error:
                    log.warning("%s", error)  # it may name the operator's folders
                    raise SpacError(f"{title} cannot be loaded. The server's log says why.") from error
        return self._loaded[title]


def _named(entry: str | Path) -> tuple[str, str]:
    name, equals, source = str(entry).partition("=")
    if equals and not Path(entry).exists():
        return name, source
    return Path(entry).absolute().name, str(entry)
