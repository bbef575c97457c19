#pragma once
#include <gmock/gmock.h>

#include "weft/error.h"

/// The statement throws a `weft::Error` whose message contains `text`.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; }, testing::ThrowsMessage<weft::Error>(testing::HasSubstr(text)))
