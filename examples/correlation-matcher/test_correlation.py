from doorward.lab.conformance import Conformance


class TestCorrelation(Conformance):
    modality, name = "vein", "correlation"
