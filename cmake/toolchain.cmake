option(TROUPE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TROUPE_FUZZ "With TROUPE_SANITIZE and Clang: also instrument for libFuzzer" OFF)

add_compile_options(-Wall -Wextra -Werror -fstack-protector-strong -ffunction-sections)
add_link_options(LINKER:--gc-sections LINKER:-z,relro,-z,now)
include_directories(${PROJECT_SOURCE_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
# The presets with sanitizers use Clang, which instruments code three times as quickly as GCC.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # A time stamp in a precompiled header would make Clang refuse the one that ccache has kept.
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
  # It would report what GCC's standard library uses itself.
  add_compile_options(-Wno-deprecated-declarations)
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold LINKER:--icf=all)
endif()

if(TROUPE_SANITIZE)
  # CAF's own headers form references to null.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=null -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O0 -g1 -D_GLIBCXX_ASSERTIONS)
  # Relocating the sanitizers' data would be half of what each command of the CLI costs a test.
  add_link_options(${sanitizers} -no-pie)
else()
  add_compile_options(-Os -D_FORTIFY_SOURCE=2)
  add_compile_definitions(NDEBUG)
endif()

if(TROUPE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -O1)
endif()
set(thread_sanitizer -fsanitize=thread -O0 -g1 -U_FORTIFY_SOURCE)

# Most of an idle node's memory is its code, so only what a warm call runs is compiled for speed.
function(optimize_for_speed)
  if(NOT TROUPE_SANITIZE)
    set_source_files_properties(${ARGV} PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# Usage: add_folder_library(NAME [EXCEPT FILE...])
# Makes a library of every source in and below the current folder.
function(add_folder_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" EXCEPT)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(REMOVE_ITEM sources ${arg_EXCEPT} "")
  add_library(${name} STATIC ${sources})
endfunction()
