"""Reading glTF files. Nothing here knows of anatomy: that is `spac.animals.rigs`."""
