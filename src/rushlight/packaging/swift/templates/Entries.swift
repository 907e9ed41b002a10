import CMODEL

extension MODEL {
@methods@
}
