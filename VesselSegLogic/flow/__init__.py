"""Blood flow from phase-contrast MRI."""
