#pragma once

// All of tracefuse but the Eigen maps, which are in <tracefuse/runtime/eigen.h>.

#include "tracefuse/calculus.h"
#include "tracefuse/control.h"
#include "tracefuse/creation.h"
#include "tracefuse/elementwise.h"
#include "tracefuse/histogram.h"
#include "tracefuse/ir/errors.h"
#include "tracefuse/linalg.h"
#include "tracefuse/manipulation.h"
#include "tracefuse/missing.h"
#include "tracefuse/nplikes.h"
#include "tracefuse/program.h"
#include "tracefuse/reducers.h"
#include "tracefuse/runtime/arrow.h"
#include "tracefuse/runtime/builder.h"
#include "tracefuse/runtime/cuda.h"
#include "tracefuse/runtime/stats.h"
#include "tracefuse/searching.h"
#include "tracefuse/statistics.h"
#include "tracefuse/structure.h"
#include "tracefuse/trace.h"
