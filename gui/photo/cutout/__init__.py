"""Cut-outs, which every mode of the Photo workspace offers."""
