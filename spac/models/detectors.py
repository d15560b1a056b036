"""Object detectors' networks: the default one by our own code, and any other through transformers."""

from pathlib import Path

import numpy as np
import torch

from spac.core.arrays import Array
from spac.core.errors import SpacError
from spac.models.checkpoints import PREPROCESSOR_FILE, find_weights, read_beside, read_tensors
from spac.models.config import CONFIG_FILE
from spac.models.detr import Detr
from spac.models.devices import choose_device

Detections = list[tuple[Array, Array]]  # for each picture, (N, 4) corners as shares of its sides, and (N,) scores


class DefaultDetector:
    takes_any_size = True

    def __init__(self, source: str | Path, device: str | None) -> None:
        self.weights, self.device = find_weights(source, [CONFIG_FILE]), choose_device(device)
        try:
            self.labels = {int(index): name for index, name in read_beside(self.weights)["id2label"].items()}
            self._network = Detr(read_tensors(self.weights)[0], self.device)
        except KeyError as error:
            raise SpacError(f"{self.weights.parent} is not a whole copy of {source}: it lacks {error}.") from error

    def detect(self, images: list[Array], classes: list[int]) -> Detections:
        """The `classes` count as one: a species that the detector never saw splits its score among several."""
        with torch.inference_mode():
            logits, boxes = (found.cpu().double() for found in self._network(torch.from_numpy(np.stack(images))))
        chances = logits.softmax(-1)
        scores, chances[..., classes] = chances[..., classes].sum(-1), 0
        scores *= scores >= chances[..., :-1].amax(-1)  # the last class is "no object"
        corners = torch.cat([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., :2] + boxes[..., 2:] / 2], dim=-1)
        return list(zip(corners.numpy(), scores.numpy(), strict=True))


class TransformersDetector:
    def __init__(self, source: str | Path, device: str | None) -> None:
        import transformers

        self.weights, self.device = find_weights(source, [CONFIG_FILE, PREPROCESSOR_FILE]), choose_device(device)
        folder = self.weights.parent
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()  # it tabulates the batch-norm counters that DETR never reads
        transformers.logging.disable_progress_bar()
        try:
            network, report = transformers.AutoModelForObjectDetection.from_pretrained(
                folder, trust_remote_code=False, output_loading_info=True
            )
            self._processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        except (OSError, ValueError, RuntimeError) as error:
            cause = str(error).strip().splitlines()[0]
            raise SpacError(f"{source} cannot be loaded as a transformers object detector: {cause}") from error
        finally:
            transformers.logging.set_verbosity(verbosity)
        if missing := report["missing_keys"]:
            raise SpacError(f"{source} is not a trained detector: it lacks weights such as {min(missing)}.")
        self.network = network.to(self.device, memory_format=torch.channels_last).eval()
        self.labels = network.config.id2label
        self.takes_any_size = bool(self._processor.size.get("shortest_edge"))

    def detect(self, images: list[Array], classes: list[int]) -> Detections:
        """As `DefaultDetector.detect`."""
        resizing = {"do_resize": False} if self.takes_any_size else {}
        inputs = self._processor(images, return_tensors="pt", input_data_format="channels_last", **resizing)
        inputs["pixel_values"] = inputs["pixel_values"].contiguous(memory_format=torch.channels_last)
        with torch.inference_mode():
            outputs = self.network(**inputs.to(self.device))
            pooled = outputs.logits[..., classes].logsumexp(-1)
            outputs.logits[..., classes] = -torch.inf
            outputs.logits[..., classes[0]] = pooled
            results = self._processor.post_process_object_detection(outputs, 0, [(1, 1)] * len(images))
        found = ([one[key][one["labels"] == classes[0]] for key in ("boxes", "scores")] for one in results)
        return [(corners.cpu().double().numpy(), scores.cpu().double().numpy()) for corners, scores in found]
