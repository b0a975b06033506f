#include "base/meter.h"

KEPT struct meter meter;
