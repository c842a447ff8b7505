"""A throwaway node, with a PACS and a viewer that talk to it over DICOM."""
