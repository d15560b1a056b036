"""`generate --like`: the body, coat, views and keypoints of a user's labelled photos. Workers import `probes` alone."""
