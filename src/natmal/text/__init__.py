"""From text as people have it to integer ids."""
