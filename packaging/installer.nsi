; Installs for the current user, so it needs no administrator. for_windows.py defines the names in capitals.
Unicode true
; Where NSIS has 64-bit stubs they are used, so that the installer can also be tried under a 64-bit Wine.
!if /FileExists "${NSISDIR}/Stubs/zlib-amd64-unicode"
  Target amd64-unicode
!endif
ManifestDPIAware true
RequestExecutionLevel user
SetCompressor zlib

Name "${NAME}"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\${NAME}"

!define LISTING "Software\Microsoft\Windows\CurrentVersion\Uninstall\${NAME}"
!define CLASS "${NAME}.Corpus"
InstallDirRegKey HKCU "${LISTING}" InstallLocation

!include LogicLib.nsh
!include MUI2.nsh
!include "${SUFFIXES}"
!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_FINISHPAGE_RUN "$INSTDIR\${WINDOW}.exe"
!insertmacro MUI_PAGE_LICENSE "${LICENSE}"
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

; "Open with" lists the app, and a type's present default stays.
!macro Associate SUFFIX
  WriteRegStr HKCU "Software\Classes\.${SUFFIX}\OpenWithProgids" "${CLASS}" ""
!macroend

!macro Dissociate SUFFIX
  DeleteRegValue HKCU "Software\Classes\.${SUFFIX}\OpenWithProgids" "${CLASS}"
!macroend

!macro TellTheShell
  System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
!macroend

; A running program cannot be opened for writing, and its libraries must not be taken from under a job.
!macro RefuseIfRunning PROGRAM
  ${If} ${FileExists} "$INSTDIR\${PROGRAM}.exe"
    ClearErrors
    FileOpen $0 "$INSTDIR\${PROGRAM}.exe" a
    ${If} ${Errors}
      MessageBox MB_OK|MB_ICONSTOP "${NAME} is running. Pause its jobs, close it and try again." /SD IDOK
      Abort
    ${EndIf}
    FileClose $0
  ${EndIf}
!macroend

Section
  !insertmacro RefuseIfRunning "${COMMAND}"
  !insertmacro RefuseIfRunning "${WINDOW}"
  ${If} ${FileExists} "$INSTDIR\${COMMAND}.exe"
    RMDir /r "$INSTDIR\_internal"
  ${EndIf}
  SetOutPath "$INSTDIR"
  File /r "${FILES}"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  CreateShortcut "$SMPROGRAMS\${NAME}.lnk" "$INSTDIR\${WINDOW}.exe"
  ExecWait '"$INSTDIR\${WINDOW}.exe" --installer-path add'

  WriteRegStr HKCU "Software\Classes\${CLASS}" "" "Data file"
  WriteRegStr HKCU "Software\Classes\${CLASS}\DefaultIcon" "" "$INSTDIR\${WINDOW}.exe,0"
  WriteRegStr HKCU "Software\Classes\${CLASS}\shell\open\command" "" '"$INSTDIR\${WINDOW}.exe" "%1"'
  !insertmacro EachSuffix Associate
  !insertmacro TellTheShell

  WriteRegStr HKCU "${LISTING}" DisplayName "${NAME}"
  WriteRegStr HKCU "${LISTING}" DisplayVersion "${VERSION}"
  WriteRegStr HKCU "${LISTING}" DisplayIcon "$INSTDIR\${WINDOW}.exe"
  WriteRegStr HKCU "${LISTING}" InstallLocation "$INSTDIR"
  WriteRegStr HKCU "${LISTING}" UninstallString '"$INSTDIR\uninstall.exe"'
  WriteRegStr HKCU "${LISTING}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
  WriteRegDWORD HKCU "${LISTING}" NoModify 1
  WriteRegDWORD HKCU "${LISTING}" NoRepair 1
SectionEnd

; Only what was installed goes. Settings, jobs and corpora stay.
Section Uninstall
  !insertmacro RefuseIfRunning "${COMMAND}"
  !insertmacro RefuseIfRunning "${WINDOW}"
  ExecWait '"$INSTDIR\${WINDOW}.exe" --installer-path remove'
  !insertmacro EachSuffix Dissociate
  DeleteRegKey HKCU "Software\Classes\${CLASS}"
  DeleteRegKey HKCU "${LISTING}"
  !insertmacro TellTheShell
  Delete "$SMPROGRAMS\${NAME}.lnk"
  Delete "$INSTDIR\${COMMAND}.exe"
  Delete "$INSTDIR\${WINDOW}.exe"
  Delete "$INSTDIR\uninstall.exe"
  RMDir /r "$INSTDIR\_internal"
  RMDir "$INSTDIR"
SectionEnd
