"""DICOM files of any modality: finding series, their frames and their pixels."""
