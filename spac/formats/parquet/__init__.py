"""The Hub format: Parquet shards, a manifest and a card. Only `manifest` and `card` load without pyarrow."""
