"""An option's values as rational functions of slip."""
