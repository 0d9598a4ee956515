"""Choose a route that stays reliable when the ice is more slippery than we thought."""

import verixrl

found = verixrl.find_options("three-doors")
print(found, end="\n\n")
for option in found.options:
    icy = verixrl.verify_corridor("three-doors", option, slip="0.3").option
    print(f"{option.name} succeeds with {option.success} at slip 0.1, and {icy.success} at 0.3")
