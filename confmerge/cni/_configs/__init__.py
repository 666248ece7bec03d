"""CNI network configs, as libcni reads them."""
