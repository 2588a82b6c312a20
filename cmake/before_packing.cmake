# Fits the installed files to Debian, before CPack packs them.

set(home "${CPACK_TEMPORARY_DIRECTORY}/usr/lib/troupe")
set(runtimes "${home}/runtimes")

# The packer's umask must not keep other users out.
execute_process(COMMAND chmod -R u=rwX,go=rX "${CPACK_TEMPORARY_DIRECTORY}" COMMAND_ERROR_IS_FATAL ANY)

function(set_in_manifest file key value)
  file(READ "${runtimes}/${file}" manifest)
  string(JSON manifest SET "${manifest}" ${key} "${value}")
  file(WRITE "${runtimes}/${file}" "${manifest}\n")
endfunction()

# A runtime that needs more than Python adds its Debian packages and paths in a debian.cmake.
file(GLOB scripts "${CMAKE_CURRENT_LIST_DIR}/../runtimes/*/debian.cmake")
foreach(script IN LISTS scripts)
  include("${script}")
endforeach()
list(JOIN recommends ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)

# CPACK_DEBIAN_PACKAGE_SHLIBDEPS would do the same, but starts `file` for each of thousands of files.
# The runtimes' modules need no library that the binary does not.
file(WRITE "${CPACK_TOPLEVEL_DIRECTORY}/debian/control" "")
execute_process(COMMAND dpkg-shlibdeps -O "${home}/troupe"
  WORKING_DIRECTORY "${CPACK_TOPLEVEL_DIRECTORY}"
  OUTPUT_VARIABLE libraries OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "shlibs:Depends=" "" libraries "${libraries}")
string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${libraries}")
