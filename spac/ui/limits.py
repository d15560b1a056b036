"""How much one visitor, and all of them together, may ask of the app."""

UPLOAD_BYTES = 50 * 2**20
FILES = 16  # at a time
REQUEST_BYTES = 64 * 2**10  # of any request but an upload or an edit
EDIT_BYTES = 512 * 2**10
PHOTO_PIXELS = 52_000_000
VIDEO_PIXELS = 4096 * 2160
VIDEO_FRAMES, VIDEO_RATE = 48, 6  # frames predicted in all, and for each second
ANIMALS = 12  # in one picture

PROJECT_PICTURES, PROJECT_KEYPOINTS, PROJECT_VIDEO_FRAMES = 24, 64, 1800  # of a visitor's labelling project
OPEN_PROJECTS, BUSY_PROJECTS = 32, 8  # kept in memory, and waiting for the model

HERD, DATASET_HERD = 4, 8
BACKGROUND_SIDE = 1024  # a visitor's background photo is kept at up to twice this
SAMPLE_NUMBER = 999_999
DATASET_PICTURES = 48
DATASET_SIZES = (256, 384, 512)

QUEUE = 64
SESSIONS = 1000
CACHE_BYTES, CACHE_SECONDS = 2 * 2**30, 3600
