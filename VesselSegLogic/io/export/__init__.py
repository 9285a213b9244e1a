"""Results for other programs: DICOM for PACS, surfaces and centrelines."""
