"""From photos and videos to labels: picking pictures, proposing their keypoints, and keeping a person's corrections."""
