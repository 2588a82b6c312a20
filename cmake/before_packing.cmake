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

# The build may have found a Node.js in a home folder, or one whose npm is not where Debian's is.
set_in_manifest(nodejs/runtime.json interpreter [["/usr/bin/node"]])
set_in_manifest(nodejs/runtime.json mounts [])
set_in_manifest(nodejs-builder/builder.json mounts [])
foreach(program IN ITEMS node npm npx)
  file(CREATE_LINK /usr/bin/${program} "${runtimes}/nodejs-builder/bin/${program}" SYMBOLIC)
endforeach()

# CPACK_DEBIAN_PACKAGE_SHLIBDEPS would do the same, but starts `file` for each of thousands of files.
# The runtimes' modules need no library that the binary does not.
file(WRITE "${CPACK_TOPLEVEL_DIRECTORY}/debian/control" "")
execute_process(COMMAND dpkg-shlibdeps -O "${home}/troupe"
  WORKING_DIRECTORY "${CPACK_TOPLEVEL_DIRECTORY}"
  OUTPUT_VARIABLE libraries OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "shlibs:Depends=" "" libraries "${libraries}")
string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${libraries}")
