-- Forwards each radiograph to the modality "triage".
-- Only the images below are sent. The node's reports and pictures are not, so nothing can loop.

local RADIOGRAPHS = {
  ['1.2.840.10008.5.1.4.1.1.1'] = true,     -- Computed Radiography
  ['1.2.840.10008.5.1.4.1.1.1.1'] = true,   -- Digital X-Ray, For Presentation
  ['1.2.840.10008.5.1.4.1.1.1.1.1'] = true, -- Digital X-Ray, For Processing
}
local SECONDARY_CAPTURE = '1.2.840.10008.5.1.4.1.1.7'

local function IsRadiograph(tags)
  if tags.SOPClassUID == SECONDARY_CAPTURE then
    return tags.Modality == 'CR' or tags.Modality == 'DX'
  end
  return RADIOGRAPHS[tags.SOPClassUID]
end

function OnStoredInstance(instanceId, tags, metadata, origin)
  if IsRadiograph(tags) and origin.RemoteAet ~= 'TRIAGE' then
    -- As a job of its own, a film that could not be sent shows in /jobs and can be resubmitted.
    local request = { Resources = { instanceId }, Synchronous = false }
    RestApiPost('/modalities/triage/store', DumpJson(request, true))
  end
end
