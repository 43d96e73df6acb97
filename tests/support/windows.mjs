// For the tests that also run on Windows, with `npm test -- windows`.
export const IS_WINDOWS = process.platform === 'win32';
export const onWindows = { skip: !IS_WINDOWS };
/** For what Windows does not have: signals, process groups, file modes or a POSIX shell. */
export const onPosix = { skip: IS_WINDOWS };
