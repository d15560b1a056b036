"""Keypoints for photos, videos and label files. torch loads only when a model does."""

from spac.inference.labelled import predict_dataset

__all__ = ["predict_dataset"]
