import Reading.Certificates
