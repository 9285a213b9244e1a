"""Phase-contrast MRI from each vendor's files, as a PhaseContrast."""
