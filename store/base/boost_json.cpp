// Boost.JSON is compiled here because the keeper links statically and some distributions ship only a shared library.
// It is an object file of its own, so the linker passes over it in a program that already has Boost.JSON.
#include <boost/json/src.hpp>
